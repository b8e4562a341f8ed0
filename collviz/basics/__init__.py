"""What every other package uses: units, errors, wording, files and the Report."""
