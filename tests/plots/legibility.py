"""Finds texts that overlap each other or leave the figure."""

import itertools

from matplotlib.text import Text


def drawn_texts(figure):
    """Each text that a draw really shows, with its box. Axes hold many tick labels that they never draw."""
    drawn, draw = {}, Text.draw

    def note(text, renderer):
        if text.get_visible() and text.get_text().strip():
            drawn[text] = text.get_window_extent(renderer)
        draw(text, renderer)

    Text.draw = note
    try:
        figure.canvas.draw()
    finally:
        Text.draw = draw
    return [(text.get_text(), box) for text, box in drawn.items()]


def flaws(figure):
    texts = [(text, box.padded(-0.5)) for text, box in drawn_texts(figure)]
    frame = figure.bbox
    outside = [text for text, box in texts if not (frame.contains(*box.min) and frame.contains(*box.max))]
    pairs = itertools.combinations(texts, 2)
    return outside + [(one, other) for (one, box), (other, next_box) in pairs if box.overlaps(next_box)]


def words(figure):
    return " ".join(text for text, _ in drawn_texts(figure)).replace("\n", " ")
