# Scrape the port named kremote-metrics under the job name kremote.
groups:
  - name: kremote
    rules:
      - alert: KremoteDown
        expr: up{job="kremote"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The daemon does not answer. Builds fetch for themselves, and it refreshes no Argo CD application.

      - alert: KremoteFetchesFailing
        expr: |
          sum without (endpoint, outcome) (rate(kremote_requests_total{outcome="failed"}[10m]))
            / sum without (endpoint, outcome) (rate(kremote_requests_total[10m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of the requests fail. kremote status shows the causes.

      - alert: KremoteRateLimited
        expr: increase(kremote_failures_total{code="rate-limited"}[15m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: An origin limits the daemon's requests.

      - alert: KremoteRefusingClients
        expr: increase(kremote_refused_total[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Clients come with a wrong token or none, and so miss the shared cache. The log has their addresses.

      - alert: KremoteArgoCDChecksStalled
        expr: time() - kremote_argocd_last_check_timestamp_seconds > 900
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The remote bases of Argo CD's applications are not being checked.

      - alert: KremoteArgoCDRefreshesFailing
        expr: increase(kremote_argocd_failures_total[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The daemon cannot refresh applications, or cannot save their list. kremote status shows why.

      - alert: KremoteArgoCDAppsUnwatched
        expr: kremote_argocd_apps{state="unwatched"} > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Some applications can be a day behind their remote bases. kremote status lists them.
