"""The program of one thread, as TileLang generates it: its addresses, its barriers and its launch."""
