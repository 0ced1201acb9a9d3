"""Pages, tables, figures and result files."""
