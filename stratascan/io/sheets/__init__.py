"""Tables that people lay out by hand: delimited text and workbooks."""
