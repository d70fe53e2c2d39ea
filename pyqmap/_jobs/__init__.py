"""Whole analyses on files. The command line is a thin layer over this package.

`schema`, `values`, `job_file` and `record` describe a job. What reads files needs the ``files``
extra, and is imported only when a call needs it.
"""
