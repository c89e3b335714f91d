"""From an analyst's files to named populations.

``cluster_files``, ``inspect_file`` and ``sharpen_file`` each do the work of one command.
"""
