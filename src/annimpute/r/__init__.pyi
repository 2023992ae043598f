from ._compare import compare as compare
from ._convert import from_r as from_r
from ._convert import to_r as to_r
from ._imputers import METHODS as METHODS
from ._imputers import impute_knn as impute_knn
from ._imputers import pca_methods as pca_methods
