from sklearn.utils.estimator_checks import parametrize_with_checks

import subcube as sc


@parametrize_with_checks([sc.FourierRegressor(), sc.FourierClassifier()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)
