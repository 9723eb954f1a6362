"""One model of what is shown, in `blocks`, and its three renderers: `text`, `markdown` and `html`."""
