"""One short module per study: its cases, inputs and variants."""
