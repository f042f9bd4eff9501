site_name: ogive
site_description: Histograms, quantiles and table profiling for data of any size, in one pass.
site_dir: build/site
# So that the site can be opened from disk.
use_directory_urls: false
strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
extra_css: [style.css]

markdown_extensions:
  - mkdocs-click
  - pymdownx.superfences
  - tables
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            # Besides private names, leave out the methods that only ogive's other packages call.
            filters:
              - "!^_"
              - "!^(to_fields|from_fields|of_batch|with_batch|converted|with_nan_count|totals)$"
              - "!^(from_buckets|buckets|dtype_and_steps|entries|known_weights|coarsened)$"
              - "!^(unordered|rounded_to_float|unsure_tail|notes_for|findings_to_share|glance)$"
              - "!^(figures|weights_by_fingerprint|distinct_values)$"
            inherited_members: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
            docstring_options:
              warnings: false

nav:
  - Start:
      - What ogive is: index.md
      - install.md
      - tutorial.md
      - choosing.md
  - Tables:
      - describe.md
      - check.md
      - pictures.md
      - sharing.md
      - files.md
      - file-formats.md
      - folders.md
      - remote.md
      - outputs.md
  - Arrays and streams:
      - histogram.md
      - quantile.md
      - by-group.md
      - differences.md
      - distributions.md
      - dask.md
      - torch.md
      - gpu.md
  - Machine learning:
      - binning.md
      - boosted-trees.md
      - onnx.md
      - calibration.md
  - Latency and sizes:
      - metrics.md
      - traces.md
      - sizes.md
  - Reference:
      - reference/commands.md
      - api.md
      - reference/ogive.md
      - reference/machine-learning.md
      - reference/metrics.md
      - reference/backends.md
      - format.md
  - How it works:
      - performance.md
      - architecture.md
