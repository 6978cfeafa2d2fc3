site_name: polars-fair
site_description: Does a classifier treat groups of patients alike?

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, search.highlight]

nav:
  - index.md
  - Guide:
      - getting-started.md
      - tutorial.md
      - validation.md
      - gate.md
      - scores.md
      - remedies.md
      - monitoring.md
      - report.md
      - small-groups.md
      - command.md
      - input-files.md
      - linking.md
      - databases.md
      - scale.md
  - Reference: [reference.md, changelog.md]
  - For whoever checks us: [methods.md, formats.md, measurements.md, architecture.md]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.snippets: {check_paths: true}
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            # Shared arguments are written into the docstrings when the package is imported.
            force_inspection: true
            show_source: false
            show_root_heading: true
            show_root_full_path: false
            heading_level: 3
            docstring_section_style: list
            separate_signature: true
            docstring_options: {warn_unknown_params: false}
