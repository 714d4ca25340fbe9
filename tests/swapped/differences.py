"""Why some of scikit-learn's tests fail here. docs/coming-from.md tells users."""

BY_CHANCE = "the result hangs on rounding, or on the order of shuffled rows"

DIFFERENCES = {
    "the fit goes to the optimum, whatever solver, max_iter and tol say": """
        lbfgs_solver_error sparse_enet_coordinate_descent
        enet_coordinate_descent_raises_convergence sparse_input_convergence_warning
        max_iter zero_max_iter warm_start:False-lbfgs warm_start:42-True-lbfgs
        liblinear_dual_random_state
        linear_svm_convergence_warnings
        1d_multioutput_enet_and_multitask_enet_cv
        1d_multioutput_lasso_and_multitask_lasso_cv huber_max_iter
    """,
    "n_iter_ counts other steps, and default grids widen": """
        n_iter warm_start_convergence warm_start_convergence_with_regularizer_decrement
        path_parameters:csc uniform_targets huber_warm_start
    """,
    "what one of scikit-learn's solvers refuses or warns of is solved": """
        raises_value_error_if_positive_and_sparse ridge_fit_intercept_sparse_error
        ridge_fit_intercept_sparse_sag ridge_positive_error_test enet_nonfinite_params
        lasso_alpha_warning check_solver_option liblinear_with_large_values
        liblinear_multiclass_raises set_coef_multiclass
        linearsvc_parameters:True-l1-squared_hinge
    """,
    "a fit never changes X, always checks it, and ignores precompute": """
        inplace_data_preprocessing:None enet_copy_X_False_check_input_False
        check_input_false elasticnet_precompute_incorrect_gram overridden_gram_matrix
        lassoCV_does_not_set_precompute
    """,
    "results are float64": """
        dtype_match dtype_match_cholesky enet_float_precision sgd_dtype_match:float32
    """,
    "separated classes are an error, and redundant columns a warning": """
        warm_start_newton_solver:inf c_inf_no_warning newton_cholesky_fallback_to_lbfgs
        linalg_warning_with_newton_solver
    """,
    "a fold that cannot be fitted or scored is an error": """
        ridgecv_alphas_zero:-3 ridgecv_sample_weight multinomial_cv_iris
        logistic_cv_folds_with_classes_missing
    """,
    "the intercept is never penalised": """
        consistency_path liblinear_not_stuck dense_liblinear_intercept_handling
        sparse_liblinear_intercept_handling
    """,
    "LinearSVC refuses the plain hinge, and Crammer and Singer's loss": """
        linearsvc:42 linearsvc_parameters:True-l2-hinge linearsvc_crammer_singer
        crammer_singer_binary linearsvm_liblinear_sample_weight:LinearSVC-params3
    """,
    "one class is an error": "model_pipeline_same_dense_and_sparse:RidgeClassifier",
    "a score of zero is the positive class": "liblinear_decision_function_zero",
    "penalty is honoured, or refused where l1_ratio contradicts it": """
        l1_ratio_non_elasticnet penalty_none lr_penalty_l1ratio_incompatible
    """,
    "there are no callbacks, and scorers always get the weights": """
        logistic_regression_callback_support
        logistic_regression_callback_fitted_estimator
        logistic_regression_callback_support_warning
        lr_cv_scores_differ_when_sample_weight_is_requested
        passing_params_without_enabling_metadata_routing
    """,
    "other losses, a perceptron's penalty and a rising rate are refused": """
        perceptron_l1_ratio late_onset_averaging_reached:Classifier sgd_clf sgd_proba
        average_binary_computed_correctly sgd_multiclass_average regression_losses
        sgd_epsilon_insensitive sgd_huber_fit underflow_or_overflow
        numerical_stability_large_gradient power_t_limits:Regressor
        sgd_predict_proba_method_access loss_function_epsilon huber_and_sgd_same_results
    """,
    "steps that run away are an error": """
        warm_start:optimal-SGDRegressor warm_start:optimal-SparseSGDRegressor
        partial_fit_equal_fit:optimal
    """,
    "the intercept takes full steps on sparse rows too": """
        late_onset_averaging_reached:SparseSGDRegressor average_sparse:Sparse
        sgd_averaged_computed_correctly:Sparse sgd_averaged_partial_fit:Sparse
    """,
    "tol is a share of the loss, and early stopping judges the loss on other rows": """
        tol_parameter multi_thread_multi_class_and_early_stopping
        validation_set_not_used_for_training
    """,
    "the test reaches into scikit-learn's private code": """
        logistic_cv_multinomial_score logreg_predict_proba_multinomial
        get_default_scorer plain_has_no_average_attr validation_mask_correctly_subsets
        tweedie_link_argument tweedie_link_auto
    """,
    BY_CHANCE: """
        ridge_cv_multioutput_sample_weight:tall lasso_dual_gap class_weights:SGD
        sample_weights:SGD balanced_weight
    """,
}
