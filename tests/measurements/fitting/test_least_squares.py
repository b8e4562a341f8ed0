import numpy as np

from collviz.measurements.fitting.least_squares import least_squares


def test_it_follows_rosenbrocks_valley_to_its_end():
    def misfit(rows):
        x, y = rows.T
        return np.column_stack([10 * (y - x**2), 1 - x])

    np.testing.assert_allclose(least_squares(misfit, np.array([-1.2, 1.0])), [1, 1], atol=1e-5)


def test_it_agrees_with_numpy_on_a_linear_problem():
    rng = np.random.default_rng(0)
    matrix, wanted = rng.normal(size=(30, 4)), rng.normal(size=30)
    found = least_squares(lambda rows: rows @ matrix.T - wanted, np.zeros(4))
    np.testing.assert_allclose(found, np.linalg.lstsq(matrix, wanted, rcond=None)[0], atol=1e-4)
