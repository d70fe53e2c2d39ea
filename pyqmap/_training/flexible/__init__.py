"""Steps 3 and 5: boosted trees and a network, for what is no sum of a few effects."""
