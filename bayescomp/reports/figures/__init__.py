"""Figures from plain records. Each function draws on the axes that it is given."""
