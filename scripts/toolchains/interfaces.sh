# What the report, the completion scripts and the workflows are tested with.
debian_packages chromium fonts-dejavu-core zsh fish
conda_packages actionlint actionlint
