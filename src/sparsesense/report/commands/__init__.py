"""The files, plots and summaries that the commands write."""
