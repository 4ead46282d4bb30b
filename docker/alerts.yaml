# Prometheus alert rules. Name this file in `rule_files`, and scrape each server in a job called edformer.
groups:
  - name: edformer
    rules:
      - alert: EdFormerDown
        expr: up{job="edformer"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer, or has not loaded its model."}
      - alert: EdFormerStoreDown
        expr: edformer_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot read the store."}
      - alert: EdFormerRequestsFail
        expr: >
          sum by (job) (rate(edformer_request_seconds_count{status=~"5..|429"}[5m]))
          > 0.02 * sum by (job) (rate(edformer_request_seconds_count[5m]))
        for: 5m
        labels: {severity: critical}
        annotations: {summary: Over 2% of requests fail or are turned away.}
      - alert: EdFormerRequestsAreRefused
        expr: >
          sum by (job) (rate(edformer_request_seconds_count{status="422"}[5m]))
          > 0.02 * sum by (job) (rate(edformer_request_seconds_count[5m]))
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Over 2% of requests are malformed, so answers may be getting lost."}
      - alert: EdFormerModelIsWrong
        expr: max by (job) (edformer_health == 3 and edformer_store_up == 1)
        for: 15m
        labels: {severity: critical}
        annotations: {summary: Answers contradict the model. GET /model says how.}
      - alert: EdFormerModelNeedsCare
        expr: max by (job) (edformer_health == 2)
        for: 6h
        labels: {severity: warning}
        annotations: {summary: "The model has drifted, is old or meets unknown questions. GET /model says which."}
      - alert: EdFormerCatalogueLags
        expr: edformer_catalogue_version < on (job) group_left max by (job) (edformer_catalogue_version offset 5m)
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} does not follow the edits of the catalogue."}
