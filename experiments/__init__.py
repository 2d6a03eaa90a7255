"""The command-line shell: flags, run directories, progress, tables, plots and the benchmark."""
