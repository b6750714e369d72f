"""Turns plain records into text, figures and files."""
