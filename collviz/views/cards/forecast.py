"""A Forecast: predicted times in their band, and how they compare with a measurement."""

from collviz.measurements.fitting import Forecast, wording
from collviz.views import markup
from collviz.views.figures.measurements import forecast_figure
from collviz.views.markup import Markup

# With fewer sizes than this, the table says more than a picture.
_ENOUGH_FOR_A_CURVE = 6
_MAX_ROWS = 300


def html(forecast: Forecast) -> Markup:
    heading, rows = wording.forecast_table(forecast)
    table = markup.table(heading, rows[:_MAX_ROWS], align="r" * len(heading))
    compared = forecast.measured is not None
    parts = [markup.paragraph(markup.tag("b", "Warning: "), warning) for warning in forecast.warnings]
    parts += map(markup.paragraph, wording.about_the_band(forecast))
    if len(set(forecast.sizes.tolist())) >= _ENOUGH_FOR_A_CURVE:
        parts.append(
            forecast_figure(forecast).markup("Predicted time and bus bandwidth against size, in a band")
        )
        table = markup.folded("The numbers", table)
    notes = [markup.paragraph(note, faint=True) for note in (f"{forecast.setting}.", *forecast.notes)]
    title = f"{forecast.label}: modelled" + " and measured" * compared
    return markup.card(title, *parts, table, *notes, tone="bad" if forecast.warnings else "note")
