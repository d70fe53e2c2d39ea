"""The names of LightGBM's parameters, up to version 4.7. Its Python package has no public list."""

_ALIASES = {
    "machine_list_filename": "machine_list machine_list_file mlist",
    "eval_at": "map_at map_eval_at ndcg_at ndcg_eval_at",
    "monotone_constraints_method": "mc_method monotone_constraining_method",
    "monotone_constraints": "mc monotone_constraint monotonic_cst",
    "num_iterations": (
        "max_iter n_estimators n_iter nrounds num_boost_round num_iteration num_round "
        "num_rounds num_tree num_trees"
    ),
    "pre_partition": "is_pre_partition",
    "output_result": (
        "name_pred pred_name predict_name predict_result prediction_name prediction_result"
    ),
    "drop_rate": "rate_drop",
    "num_machines": "num_machine",
    "lambda_l1": "l1_regularization reg_alpha",
    "input_model": "model_in model_input",
    "data_random_seed": "data_seed",
    "feature_contri": "fc feature_contrib feature_penalty fp",
    "bin_construct_sample_cnt": "subsample_for_bin",
    "num_leaves": "max_leaf max_leaf_nodes max_leaves num_leaf",
    "learning_rate": "eta shrinkage_rate",
    "device_type": "device",
    "is_enable_sparse": "enable_sparse is_sparse sparse",
    "boosting": "boost boosting_type",
    "output_model": "model_out model_output",
    "num_threads": "n_jobs nthread nthreads num_thread",
    "extra_trees": "extra_tree",
    "data": "data_filename train train_data train_data_file",
    "valid": "test test_data test_data_file valid_data valid_data_file valid_filenames",
    "tree_learner": "tree tree_learner_type tree_type",
    "max_bin": "max_bins",
    "lambda_l2": "l2_regularization lambda reg_lambda",
    "seed": "random_seed random_state",
    "histogram_pool_size": "hist_pool_size",
    "metric": "metric_types metrics",
    "feature_fraction": "colsample_bytree sub_feature",
    "max_delta_step": "max_leaf_output max_tree_output",
    "is_provide_training_metric": "is_training_metric train_metric training_metric",
    "min_data_in_leaf": "min_child_samples min_data min_data_per_leaf min_samples_leaf",
    "min_sum_hessian_in_leaf": (
        "min_child_weight min_hessian min_sum_hessian min_sum_hessian_per_leaf"
    ),
    "predict_raw_score": "is_predict_raw_score predict_rawscore raw_score",
    "verbosity": "verbose",
    "config": "config_file",
    "top_k": "topk",
    "enable_bundle": "bundle is_enable_bundle",
    "bagging_seed": "bagging_fraction_seed",
    "snapshot_freq": "save_period",
    "forcedsplits_filename": "forced_splits forced_splits_file forced_splits_filename fs",
    "bagging_fraction": "bagging sub_row subsample",
    "two_round": "two_round_loading use_two_round_loading",
    "linear_tree": "linear_trees",
    "machines": "nodes workers",
    "objective": "app application loss objective_type",
    "header": "has_header",
    "task": "task_type",
    "label_column": "label",
    "weight_column": "weight",
    "monotone_penalty": "mc_penalty monotone_splits_penalty ms_penalty",
    "ignore_column": "blacklist ignore_feature",
    "metric_freq": "output_freq",
    "group_column": "group group_id query query_column query_id",
    "bagging_freq": "subsample_freq",
    "categorical_feature": "cat_column cat_feature categorical_column categorical_features",
    "min_gain_to_split": "min_split_gain",
    "save_binary": "is_save_binary is_save_binary_file",
    "neg_bagging_fraction": "neg_bagging neg_sub_row neg_subsample",
    "early_stopping_round": "early_stopping early_stopping_rounds n_iter_no_change",
    "feature_fraction_bynode": "colsample_bynode sub_feature_bynode",
    "pos_bagging_fraction": "pos_bagging pos_sub_row pos_subsample",
    "predict_leaf_index": "is_predict_leaf_index leaf_index",
    "predict_contrib": "contrib is_predict_contrib",
    "convert_model": "convert_model_file",
    "num_class": "num_classes",
    "is_unbalance": "unbalance unbalanced_sets",
    "local_listen_port": "local_port port",
}
_WITHOUT_ALIASES = """
    num_gpu time_out auc_mu_weights cat_l2 xgboost_dart_mode max_bin_by_feature skip_drop
    deterministic forcedbins_filename start_iteration_predict min_data_per_group linear_lambda
    uniform_drop saved_feature_importance_type refit_decay_rate top_rate force_row_wise
    min_data_in_bin max_drop feature_fraction_seed reg_sqrt data_sample_strategy pred_early_stop
    first_metric_only boost_from_average sigmoid extra_seed force_col_wise bagging_by_query
    gpu_device_id cegb_penalty_feature_lazy tweedie_variance_power max_depth scale_pos_weight
    gpu_use_dp cegb_penalty_split cat_smooth cegb_penalty_feature_coupled stochastic_rounding
    path_smooth max_cat_threshold interaction_constraints parser_config_file use_quantized_grad
    quant_train_renew_leaf gpu_device_id_list use_missing drop_seed lambdarank_truncation_level
    zero_as_missing feature_pre_filter convert_model_language multi_error_top_k
    num_grad_quant_bins precise_float_parser max_cat_to_onehot num_iteration_predict
    predict_disable_shape_check gpu_platform_id early_stopping_min_delta pred_early_stop_freq
    pred_early_stop_margin fair_c cegb_tradeoff other_rate objective_seed alpha
    poisson_max_delta_step lambdarank_norm label_gain lambdarank_position_bias_regularization
"""

MAIN_NAMES = {name: name for name in _WITHOUT_ALIASES.split()} | {
    alias: name for name, aliases in _ALIASES.items() for alias in (name, *aliases.split())
}
