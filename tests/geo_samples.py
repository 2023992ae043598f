"""Small synthetic records in GEO's formats, with `|` in place of a tab."""

import gzip


def compress_record(text, encoding="utf-8"):
    return gzip.compress(text.replace("|", "\t").encode(encoding))


def build_dataset_soft(accession="GDS1", groups=("tumor", "normal", "tumor")):
    samples = [f"GSM{index + 1}" for index in range(len(groups))]
    members = {group: [] for group in groups}
    for name, group in zip(samples, groups, strict=True):
        members[group].append(name)
    subsets = "".join(
        f"^SUBSET = {accession}_{group}\n!subset_description = {group}\n!subset_type = disease state\n"
        f"!subset_sample_id = {','.join(names)}\n"
        for group, names in members.items()
    )
    columns = "".join(f"#{name} = Value for {name}: array {name[3:]}; src: colon\n" for name in samples)
    other_values = "|2" * (len(samples) - 1)
    return (
        f"^DATABASE = Geo\n!Database_name = GEO\n^DATASET = {accession}\n!dataset_title = A study at 37°C\n"
        f"!dataset_platform = GPL1\n!dataset_feature_count = 3\n{subsets}^DATASET = {accession}\n"
        f"#ID_REF = probe\n#IDENTIFIER = identifier\n{columns}#Gene symbol = symbol\n!dataset_table_begin\n"
        f"ID_REF|IDENTIFIER|{'|'.join(samples)}|Gene symbol\n"
        f'007|NA|1.5{other_values}|NA\n8589934592|"x|null{other_values}|\n9|TP53|3{other_values}|TP53\n!dataset_table_end\n'
    )


def build_series_matrix(
    accession="GSE1", platform="GPL1", platforms=("GPL1",), samples=("GSM1", "GSM2"), all_samples=None
):
    first, second = samples
    platform_lines = "".join(f'!Series_platform_id|"{name}"\n' for name in platforms)
    return f"""!Series_title|"A study at 37°C"
!Series_geo_accession|"{accession}"
!Series_sample_id|"{" ".join(all_samples or samples)} "
!Series_supplementary_file|"ftp://host/suppl/{accession}_counts.csv.gz"
{platform_lines}
!Sample_title|"first"|"second"
!Sample_geo_accession|"{first}"|"{second}"
!Sample_characteristics_ch1|"age: 30"|"genotype/variation: wt"
!Sample_characteristics_ch1|"drug: x"|"age: 41"
!Sample_characteristics_ch1|"drug: y"|""
!Sample_extract_protocol_ch1|"Trizol"|"Trizol"
!Sample_platform_id|"{platform}"|"{platform}"
!Sample_data_row_count|"3"|"3"
!series_matrix_table_begin
"ID_REF"|"{first}"|"{second}"
"007"|1.5|
"NA"|null|4
"a_AT"|5|6
!series_matrix_table_end
"""


PLATFORM_SOFT = """^PLATFORM = GPL1
!Platform_data_row_count = 3
#ID = probe
#GENE_SYMBOL = symbol
!platform_table_begin
ID|GENE_SYMBOL
a_at|ACTB
NA
007|SEPT2
!platform_table_end
"""

FAMILY_SOFT = f"""^SERIES = GSE1
!Series_title = A family
!Series_sample_id = GSM1
!Series_sample_id = GSM2
!Series_platform_id = GPL1
{PLATFORM_SOFT}^SAMPLE = GSM1
!Sample_title = first
!Sample_characteristics_ch1 = age: 30
!Sample_platform_id = GPL1
#ID_REF =
#VALUE =
#CALL =
!sample_table_begin
ID_REF|VALUE|CALL
007|1.5|P
a_at|5|A
!sample_table_end
^SAMPLE = GSM2
!Sample_title = second
!Sample_characteristics_ch1 = age: 41
!Sample_platform_id = GPL1
#ID_REF =
#VALUE =
!sample_table_begin
ID_REF|VALUE
a_at|6
007|null
!sample_table_end
"""
