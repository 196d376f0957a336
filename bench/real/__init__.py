"""How well `judder why` explains hitches that are planted in real programs."""
