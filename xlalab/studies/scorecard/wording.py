"""What a finding and the scorecard both say."""

SIZES_NOT_JUDGED = "Directions are judged, and sizes are only shown."
CONTROL_RULE = "A control holds only if its verdict is same."
OTHER_CHANGES = "A pair of releases holds other changes too, which can move any row, controls included."
