"""Readers for the exports of shop platforms. Each turns its layout into Tandem's own columns."""
