"""The release, which files and clusters record."""

VERSION = "0.1.0"
