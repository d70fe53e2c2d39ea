"""The largest map that pyqmap accepts. `csrc/limits.hpp` has the same numbers."""

MAX_INPUTS = 256
MAX_LABELS = 10_000  # of one category
MAX_LEVELS = 1000
MAX_PARTS = 4096  # of one target
MAX_TREE_LEAVES = 131_072  # LightGBM's own limit
MAX_FILE_BYTES = 2**31
MAX_MAGNITUDE = 1e150  # of a leaf or a coefficient, so that sums and products stay finite
MAX_ATOMS = 8  # of one target
MAX_KNOTS = 40  # of a tail
MAX_WARP_VALUES = 2048
MAX_WARP_TABLES = 16
MAX_TRUNKS = 12  # of one target
MAX_LAYERS = 8  # of a trunk
MAX_WIDTH = 1024  # of a trunk's layer, and the number of its ramps
MAX_ACTIVATION = 1e37  # the size that a network's float32 values could reach, for any input
MAX_QUANTILE = 1e305  # the size that a quantile could reach, for any input
MAX_MANIFEST_BYTES = 2**27  # and of the header
MAX_NESTING = 100  # of JSON's lists and objects
MAX_DIGITS = 4300  # of an integer there, with its sign
MAX_BORDERS = 4096
MAX_BORDER_POINTS = 256  # of the trends beyond a border
MAX_REPLICAS = 1000
MAX_VARIATIONS = 1000
MAX_NAME_LENGTH = 100  # of a variation
