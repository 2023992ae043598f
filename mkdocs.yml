site_name: annimpute
site_description: Impute missing values in gene-expression and other omics matrices, and rank genes
exclude_docs: scripts/
extra_css: [site.css]
hooks: [docs/scripts/hooks.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/scripts/api.py]
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            heading_level: 3
            inherited_members: [save]
            filters: ["!^_", "!^(KIND|impute_aligned|features|output_mask|reference_range|imputer|landmarks|discriminant|censored)$"]
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true

nav:
  - Getting started: index.md
  - Guides:
      - A whole study: analyze.md
      - Two worked studies: studies.md
      - Preparation: preparation.md
      - Choosing a method: choosing.md
      - Evaluation: evaluation.md
      - Plots and the report: plots.md
      - Ranking genes: ranking.md
      - Later samples: new-samples.md
      - Marker panels: panels.md
      - Formats: formats.md
      - Data sets: datasets.md
      - Large data: scale.md
  - Interfaces:
      - Command line: command-line.md
      - R: r.md
      - scikit-learn: scikit-learn.md
  - Reference:
      - How auto works: auto.md
      - Other methods: methods.md
      - data.md
      - API: api.md
      - Benchmarks: benchmarks.md
      - The papers reproduced: papers.md
      - Architecture: architecture.md

theme:
  name: readthedocs
  highlightjs: false # Code is coloured when the site is built, so that it fetches nothing from other hosts.

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.arithmatex: { generic: true }
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }
