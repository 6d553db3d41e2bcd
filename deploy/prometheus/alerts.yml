# Alerts for a scrape job named "arrayd". The thresholds are a start: suit them to your work.
groups:
  - name: arrayd
    rules:
      - alert: ArraydDown
        expr: up{job="arrayd"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "arrayd on {{ $labels.instance }} does not answer. See its log."

      - alert: ArraydRestarting
        expr: changes(arrayd_start_time_seconds[30m]) >= 3
        labels: {severity: critical}
        annotations:
          summary: "arrayd on {{ $labels.instance }} keeps restarting. Run arrayctl doctor."

      - alert: ArraydDaemonErrors
        expr: increase(arrayd_errors_total{kind=~"device|internal|storage"}[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.tenant }} meets {{ $labels.kind }} errors. See the daemon's log."

      - alert: ArraydGpuFailed
        expr: arrayd_gpu_failed == 1
        labels: {severity: critical}
        annotations:
          summary: "arrayd on {{ $labels.instance }} could not open a GPU. Run arrayctl doctor."

      - alert: ArraydDamagedArrays
        expr: arrayd_damaged_arrays + arrayd_unreadable_arrays > 0
        labels: {severity: critical}
        annotations:
          summary: "arrayd on {{ $labels.instance }} has lost persisted arrays. Run arrayctl doctor."

      - alert: ArraydCertificateExpiresSoon
        expr: arrayd_certificate_expiry_time_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.setting }} on {{ $labels.instance }} has under 14 days left. Renew it."

      - alert: ArraydCertificateExpired
        expr: arrayd_certificate_expiry_time_seconds < time()
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.setting }} on {{ $labels.instance }} has expired. Renew it, and reload."

      - alert: ArraydDeviceMemoryFull
        expr: arrayd_device_memory_used_bytes / arrayd_device_memory_limit_bytes > 0.95
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} is nearly full. arrayctl top shows who holds it."

      - alert: ArraydSpilling
        expr: rate(arrayd_device_spill_traffic_bytes_total[5m]) > 100e6
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} keeps moving arrays to the host. Lower the tenants' quotas."

      - alert: ArraydTenantNearMemoryQuota
        expr: >
          (arrayd_tenant_memory_used_bytes + arrayd_tenant_memory_spilled_bytes)
          / arrayd_tenant_memory_limit_bytes > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant }} has used most of its quota on {{ $labels.device }}."

      - alert: ArraydQueueFull
        expr: arrayd_tenant_queued_operations / arrayd_tenant_queued_operations_limit > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant }} sends work faster than it is done."

      - alert: ArraydSlowAnswers
        expr: histogram_quantile(0.9, rate(arrayd_request_duration_seconds_bucket[5m])) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant }} often waits over 10 s. arrayctl top shows who is busy."

      - alert: ArraydAuthenticationFailures
        expr: rate(arrayd_authentication_failures_total[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "arrayd on {{ $labels.instance }} keeps refusing callers. Was a token revoked?"
