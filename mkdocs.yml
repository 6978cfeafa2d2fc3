site_name: polars-fair
site_description: Does a classifier treat groups of patients alike?

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, search.highlight]

nav:
  - index.md
  - Learn: [getting-started.md, metrics.md, uncertainty.md, validation.md, tutorial.md]
  - Scores and decisions: [scores.md, score-table.md, models.md, thresholds.md]
  - Run: [command.md, input-files.md, linking.md, gate.md, pipelines.md, monitoring.md, scale.md, databases.md, performance.md]
  - Share: [report.md, small-groups.md]
  - Look up: [api.md, reference.md, counts-format.md, architecture.md, changelog.md]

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
