"""Reading what users bring: photos, masks, lists and layouts; and splitting it honestly."""
