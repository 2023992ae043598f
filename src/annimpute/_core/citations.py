"""The literature references of the methods."""

BAGGING = """Using bagging k-NN imputation (an essay that gives no author or date)."""
BENJAMINI = """Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and powerful approach
to multiple testing. Journal of the Royal Statistical Society B 57, 289-300."""
BOLSTAD = """Bolstad BM, Irizarry RA, Astrand M, Speed TP (2003). A comparison of normalization methods for high density
oligonucleotide array data based on bias and variance. Bioinformatics 19, 185-193."""
KIM = """Kim H, Golub GH, Park H (2005). Missing value estimation for DNA microarray gene expression data: local
least squares imputation. Bioinformatics 21, 187-198."""
OBA = """Oba S et al. (2003). A Bayesian missing value estimation method for gene expression profile data.
Bioinformatics 19, 2088-2096."""
PHIPSON = """Phipson B, Lee S, Majewski IJ, Alexander WS, Smyth GK (2016). Robust hyperparameter estimation protects
against hypervariable genes and improves power to detect differential expression. Annals of Applied Statistics 10,
946-963. doi:10.1214/16-AOAS920"""
SAHA = """Saha S et al. (2016). An improved fuzzy based missing value estimation in DNA microarray
validated by gene ranking. Advances in Fuzzy Systems 2016, 6134736. doi:10.1155/2016/6134736"""
SMYTH = """Smyth GK (2004). Linear models and empirical Bayes methods for assessing differential expression in
microarray experiments. Statistical Applications in Genetics and Molecular Biology 3, 3. doi:10.2202/1544-6115.1027"""
STACKLIES = """Stacklies W et al. (2007). pcaMethods: a Bioconductor package providing PCA methods for incomplete data.
Bioinformatics 23, 1164-1167."""
TIPPING = """Tipping ME, Bishop CM (1999). Probabilistic principal component analysis. Journal of the Royal
Statistical Society B 61, 611-622."""
TROYANSKAYA = """Troyanskaya O et al. (2001). Missing value estimation methods for DNA microarrays. Bioinformatics 17,
520-525. doi:10.1093/bioinformatics/17.6.520"""
TYANOVA = """Tyanova S et al. (2016). The Perseus computational platform for comprehensive analysis of (prote)omics
data. Nature Methods 13, 731-740."""
WANG = """Wang X, Li A, Jiang Z, Feng H (2006). Missing value estimation for DNA microarray gene expression data
by Support Vector Regression imputation and orthogonal coding scheme. BMC Bioinformatics 7, 32.
doi:10.1186/1471-2105-7-32"""
