"""Tables in ROOT, Parquet and CSV files, local or remote.

`formats`, `locations` and `outputs` deal in names alone. The rest needs the ``files`` extra.
"""
