rule_files: [../../../deploy/prometheus/alerts.yaml]

tests:
  - name: a healthy daemon
    interval: 1m
    input_series:
      - {series: 'up{job="kremote"}', values: 1x90}
      - {series: 'kremote_requests_total{endpoint="git",outcome="revalidated"}', values: 0+20x90}
      - {series: 'kremote_requests_total{endpoint="file",outcome="failed"}', values: 0+1x90}
      - {series: 'kremote_failures_total{code="rate-limited"}', values: 3x90}
      - {series: kremote_refused_total, values: 3x90}
      - {series: kremote_argocd_last_check_timestamp_seconds, values: 0+60x90}
      - {series: kremote_argocd_failures_total, values: 3x90}
      - {series: 'kremote_argocd_apps{state="watched"}', values: 9x90}
      - {series: 'kremote_argocd_apps{state="unwatched"}', values: 0x90}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 80m, exp_samples: []}

  - name: a daemon with every trouble
    interval: 1m
    input_series:
      - {series: 'up{job="kremote"}', values: 0x90}
      - {series: 'kremote_requests_total{endpoint="git",outcome="revalidated"}', values: 0+2x90}
      - {series: 'kremote_requests_total{endpoint="file",outcome="failed"}', values: 0+1x90}
      - {series: 'kremote_failures_total{code="rate-limited"}', values: 0+1x90}
      - {series: kremote_refused_total, values: 0+1x90}
      - {series: kremote_argocd_last_check_timestamp_seconds, values: 60x90}
      - {series: kremote_argocd_failures_total, values: 0+1x90}
      - {series: 'kremote_argocd_apps{state="unwatched"}', values: 1x90}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 80m, exp_samples: [{value: 7}]}
