from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm

from gridwright.search.acquisition import log_improvement
from gridwright.search.blas import one_thread, thread_controls
from gridwright.search.gaussian_process import Aspect, GaussianProcess, Prior, Weights, matern

RNG = np.random.default_rng(0)
FEATURES = RNG.normal(size=(90, 2))
TARGETS = np.sin(2 * FEATURES[:, 0])
NOISE = np.full(90, 0.01)
WEIGHTS = Weights(np.array([0.7, 1.3]), np.array([0.2, 0.4]), amplitude=0.8, nugget=0.05)


def covariance(weights):
    smooth = weights.amplitude * matern(FEATURES * np.sqrt(weights.interaction))
    return 1 + smooth + FEATURES * weights.effect @ FEATURES.T + weights.nugget * np.eye(90)


def test_predictions_agree_with_the_textbook_formula():
    prior = covariance(WEIGHTS)
    gain = np.linalg.solve(prior[:80, :80] + np.diag(NOISE[:80]), prior[:80]).T
    process = GaussianProcess(WEIGHTS, FEATURES[:80], TARGETS[:80], NOISE[:80])
    mean, joint = process.predict_jointly(FEATURES)
    assert mean == pytest.approx(gain @ TARGETS[:80], abs=1e-4)
    assert joint == pytest.approx(prior - gain @ prior[:80], abs=1e-4)
    assert process.predict(FEATURES)[1] ** 2 == pytest.approx(joint.diagonal())
    assert np.array(process.predict_seen()) == pytest.approx(
        np.array(process.predict(FEATURES[:80])), abs=1e-6
    )


@pytest.mark.parametrize("name", ["interaction", "effect", "amplitude", "nugget"])
def test_the_slope_agrees_with_finite_differences(name):
    def likelihood(factor):
        weights = replace(WEIGHTS, **{name: getattr(WEIGHTS, name) * factor})
        return multivariate_normal.logpdf(TARGETS, cov=covariance(weights) + np.diag(NOISE))

    slope = getattr(GaussianProcess(WEIGHTS, FEATURES, TARGETS, NOISE).slope(), name)
    assert np.sum(slope) == pytest.approx((likelihood(1.001) - likelihood(0.999)) / 0.002, rel=1e-3)


def test_fitting_learns_which_knob_matters():
    prior = Prior([Aspect(knob, "scale", 1, 1.0, 0.3) for knob in range(2)], amplitude=1)
    state = prior.fit(prior.initial_state(), FEATURES, TARGETS, NOISE, steps=15)
    matters, idle = prior.weights(state).interaction
    assert matters > 20 * idle


def test_expected_improvement_is_exact_nearby_and_ordered_far_away():
    z = np.linspace(-6, 20, 53)
    exact = 2 * (z * norm.cdf(z) + norm.pdf(z))
    assert np.exp(log_improvement(2 * z, np.full(53, 2.0))) == pytest.approx(exact, rel=1e-3)
    assert (np.diff(log_improvement(np.linspace(-500, 500, 999), np.ones(999))) > 0).all()


def test_the_thread_count_is_put_back():
    get_count, set_count = thread_controls()
    before = get_count()
    set_count(2)
    raised = get_count()
    with one_thread():
        inside = get_count()
    after = get_count()
    set_count(before)
    assert (inside, after) == (1, raised)
