import sys

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_moons
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.mixture import GaussianMixture
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from rlsuite import RlsuiteError
from rlsuite.approx import clustering, regression
from rlsuite.approx.network import Adam, Network, NetworkRegressor
from rlsuite.approx.svm import KERNELS, separate
from tests.approx.reference import check_gradient, outputs, randomise, vectors

X = np.random.default_rng(0).standard_normal((60, 4))
Y = np.column_stack([X @ [1, -2, 0, 3] + np.sin(5 * X[:, 0]), X[:, 1] * X[:, 2]])
BLOBS = make_blobs(300, centers=5, cluster_std=1.5, random_state=0)[0]


def rng(seed=0):
    return np.random.default_rng(seed)


def test_lloyds_algorithm_matches_scikit_learn_from_the_same_start():
    theirs = KMeans(5, init=BLOBS[:5], n_init=1, tol=0).fit(BLOBS)
    assert np.allclose(clustering.lloyd(BLOBS, BLOBS[:5]), theirs.cluster_centers_)


def test_restarts_find_scikit_learns_best_clustering_where_single_runs_often_miss():
    best = KMeans(8, n_init=50, random_state=0).fit(BLOBS).inertia_ / BLOBS.size

    def excess(seed, restarts):
        return clustering.kmeans(BLOBS, 8, rng(seed), restarts).variances[0, 0] / best - 1

    assert max(excess(seed, 30) for seed in range(5)) < 0.02 < max(excess(s, 1) for s in range(5))


@pytest.mark.filterwarnings("ignore:Best performing initialization did not converge")
def test_em_matches_scikit_learn_from_the_same_start():
    start = clustering.kmeans(BLOBS, 5, rng())
    ours = clustering.expectation_maximisation(BLOBS, start, 30)
    given = {"means_init": start.centres, "weights_init": start.weights}
    theirs = GaussianMixture(5, covariance_type="diag", tol=0, max_iter=30, **given)
    theirs.set_params(precisions_init=1 / start.variances).fit(BLOBS)
    for mine, expected in zip(
        ours, (theirs.means_, theirs.covariances_, theirs.weights_), strict=True
    ):
        assert np.allclose(mine, expected)


def test_soft_kmeans_leaves_each_centre_at_the_mean_of_its_share():
    centres, variances, _ = clustering.soft_kmeans(BLOBS, 3, rng())
    share = softmax(-((BLOBS[:, None] - centres) ** 2).sum(axis=2) / (2 * variances[0, 0]), axis=1)
    assert np.allclose(centres, share.T @ BLOBS / share.sum(axis=0)[:, None], atol=1e-3)
    assert not np.allclose(centres, clustering.kmeans(BLOBS, 3, rng()).centres, atol=1e-2)


@pytest.mark.parametrize("method", clustering.METHODS.values())
def test_more_clusters_than_distinct_points_is_harmless(method):
    mixture = method(np.array([[0.0], [1.0]] * 5), 4, rng())
    assert set(mixture.centres.round(6).ravel()) == {0, 1}


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_svm_matches_scikit_learn_with_a_hard_margin(kernel):
    points, labels = make_moons(120, noise=0.05, random_state=0)
    if kernel == "linear":
        points[labels == 1, 1] -= 1
    ours = separate(gram := KERNELS[kernel](points, points), labels == 1)
    name = {"gaussian": "rbf", "polynomial": "poly"}.get(kernel, kernel)
    theirs = SVC(kernel=name, gamma=0.5, coef0=1, C=1e9, tol=1e-9).fit(points, labels)
    heights = gram @ ours.coefficients + ours.bias
    assert np.allclose(heights, theirs.decision_function(points), atol=1e-3)
    assert set(np.flatnonzero(ours.coefficients)) == set(theirs.support_)
    assert (heights * (2 * labels - 1)).min() == pytest.approx(1)
    assert 0 <= ours.duality_gap < 1e-6


def test_the_duality_gap_shows_a_solver_that_stopped_early(monkeypatch):
    points, labels = make_moons(120, noise=0.05, random_state=0)
    gram = KERNELS["gaussian"](points, points)
    best = separate(gram, labels == 1).coefficients
    monkeypatch.setattr("rlsuite.approx.svm._TOLERANCE", 0.9)
    rough = separate(gram, labels == 1)
    shortfall = 1 - (best @ gram @ best) / (rough.coefficients @ gram @ rough.coefficients)
    assert 0.01 < shortfall <= rough.duality_gap < 1


@pytest.mark.parametrize("seed", range(20))
def test_data_that_no_margin_separates_is_refused(seed):
    points = rng(seed).standard_normal((40, 1 + seed % 4)).round(seed % 3)
    with pytest.raises(RlsuiteError, match="no margin separates"):
        separate(KERNELS["linear"](points, points), np.arange(40) % 2 == 0)


def add_gradient(network, gradient, dense=True):
    """Of −½ Σ error² / the number of points. Returns the outputs."""
    network.forward(vectors(X, dense), 0, len(X))
    found = np.array([network.outputs(row) for row in range(len(X))])
    for row, errors in enumerate(Y - found):
        network.slopes(row)[:] = errors / len(X)
    network.backward(vectors(X, dense), len(X), gradient)
    return found


@pytest.mark.parametrize("tanh", [False, True])
@pytest.mark.parametrize("hidden", [[], [5], [6, 3], [1, 67, 5]])
@pytest.mark.parametrize("dense", [False, True])
def test_back_propagation_matches_finite_differences(hidden, tanh, dense):
    network = randomise(Network([4, *hidden, 2], rng(), tanh, rows=len(X)))
    gradient = np.ones_like(network.weights)  # it is added to
    found = add_gradient(network, gradient, dense)

    def objective(weights):
        return -0.5 * np.sum((outputs(network, X, weights) - Y) ** 2) / len(X)

    check_gradient(gradient - 1, objective, network.weights)
    assert np.allclose(found, outputs(network, X), atol=2e-5)
    assert np.array_equal([network.output(vectors(X), row).copy() for row in range(len(X))], found)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_training_with_adam_follows_scikit_learn_step_for_step(activation):
    theirs = MLPRegressor(hidden_layer_sizes=(6, 3), activation=activation, alpha=0, random_state=0)
    theirs.set_params(learning_rate_init=0.01).partial_fit(X, Y)
    del theirs._optimizer  # that first step only made the weights
    ours = Network([4, 6, 3, 2], rng(), activation == "tanh", rows=len(X))
    layers = zip([*theirs.coefs_[:-1], theirs.coefs_[-1].T], theirs.intercepts_, strict=True)
    ours.weights[:] = np.concatenate([part.ravel() for layer in layers for part in layer])
    adam, gradient = Adam(len(ours.weights)), np.zeros_like(ours.weights)
    for _ in range(30):
        theirs.partial_fit(X, Y)
        add_gradient(ours, gradient)
        adam.ascend(ours.weights, gradient, 0.01)
        assert np.allclose(outputs(ours, X), theirs.predict(X), atol=2e-5)


def test_the_network_regressor_fits_what_no_line_can():
    model = NetworkRegressor([4, 32, 1], rng())
    fit = model.fitter(X)
    for _ in range(20):
        fit(Y[:, 1:])
    assert np.mean((model.predict(X) - Y[:, 1:]) ** 2) < 0.05 * Y[:, 1].var()


def test_the_network_regressor_takes_steps_that_shrink_and_predicts_for_any_number(monkeypatch):
    monkeypatch.setattr(NetworkRegressor, "_UPDATES", 4)
    model, points = NetworkRegressor([1, 1], rng()), np.linspace(1, 2, 300)[:, None]
    model.fitter(points[:1])(np.array([[-1000.0]]))
    # While the gradient hardly changes, Adam moves a weight by just its step size.
    weight = -0.002 * (4 + 3 + 2 + 1) / 4
    assert np.allclose(model.predict(points), weight * points, rtol=1e-4)


def test_the_network_regressor_follows_the_mean_error_of_a_batch(monkeypatch):
    monkeypatch.setattr(NetworkRegressor, "_UPDATES", 1)
    model = NetworkRegressor([1, 1], rng())
    model.network.weights[:] = 2
    model.fitter(np.array([[3.0]]))(np.array([[1.0]]))
    # The gradient is (y − w x) x, and Adam's mean takes a tenth of it.
    assert model.adam.mean[0] == pytest.approx(0.1 * (1 - 2 * 3) * 3)


def test_a_scikit_learn_regressor_is_described_as_text_where_it_can_be():
    trees = ExtraTreesRegressor(n_estimators=3, max_depth=2)
    assert regression.build(regression.describe(trees)).get_params() == trees.get_params()
    assert regression.describe(make_pipeline(trees))().steps[0][1].n_estimators == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ExtraTreeRegresor", "did you mean 'ExtraTreeRegressor'"),
        ("Ridge(alfa=1)", "alfa"),
        ("Ridge(alpha=open('x'))", "plain values"),
        ("os.system('true')", "plain values"),
    ],
)
def test_text_that_is_no_regressor_is_refused(text, message):
    with pytest.raises(RlsuiteError, match=message):
        regression.build(text)


def test_without_scikit_learn_the_install_command_is_given(monkeypatch):
    regression._regressors.cache_clear()
    monkeypatch.setitem(sys.modules, "sklearn.utils", None)
    with pytest.raises(RlsuiteError, match=r'pip install ".\[sklearn\]"'):
        regression.build("Ridge")
