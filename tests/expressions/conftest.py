from file_fixtures import qmap, shell, small_batches  # noqa: F401
