# For `promtool test rules`. Each alert has a series that fires it, and one that must not.
rule_files: [../../deploy/prometheus/alerts.yml]
tests:
  - input_series:
      - {series: 'up{job="arrayd", instance="gone"}', values: "0x30"}
      - {series: 'up{job="arrayd", instance="back"}', values: "1x28 0 0"}
      - {series: 'up{job="other", instance="gone"}', values: "0x30"}
      - {series: 'arrayd_start_time_seconds{instance="loop"}', values: "1x20 2 3 4x8"}
      - {series: 'arrayd_start_time_seconds{instance="once"}', values: "1x20 2x10"}
      - {series: 'arrayd_errors_total{tenant="a", kind="storage"}', values: "0x25 1x5"}
      - {series: 'arrayd_errors_total{tenant="a", kind="device"}', values: "0 1x30"}
      - {series: 'arrayd_errors_total{tenant="a", kind="value"}', values: "0+9x30"}
      - {series: 'arrayd_gpu_failed{instance="broken"}', values: "1x30"}
      - {series: 'arrayd_gpu_failed{instance="mended"}', values: "1x20 0x10"}
      - {series: 'arrayd_damaged_arrays{instance="damaged"}', values: "2x30"}
      - {series: 'arrayd_unreadable_arrays{instance="damaged"}', values: "0x30"}
      - {series: 'arrayd_damaged_arrays{instance="unreadable"}', values: "0x30"}
      - {series: 'arrayd_unreadable_arrays{instance="unreadable"}', values: "1x30"}
      - {series: 'arrayd_damaged_arrays{instance="cleared"}', values: "1x20 0x10"}
      - {series: 'arrayd_unreadable_arrays{instance="cleared"}', values: "0x30"}
      # The tests' clock starts at 0, and 14 days have 1209600 seconds.
      - {series: 'arrayd_certificate_expiry_time_seconds{instance="past", setting="tls-cert"}', values: "600x30"}
      - {series: 'arrayd_certificate_expiry_time_seconds{instance="near", setting="tls-client-ca"}', values: "1200000x30"}
      - {series: 'arrayd_certificate_expiry_time_seconds{instance="far", setting="tls-cert"}', values: "1220000x30"}
      - {series: 'arrayd_device_memory_limit_bytes{device="cuda:0"}', values: "100x30"}
      - {series: 'arrayd_device_memory_used_bytes{device="cuda:0"}', values: "96x30"}
      - {series: 'arrayd_device_memory_limit_bytes{device="cpu"}', values: "100x30"}
      - {series: 'arrayd_device_memory_used_bytes{device="cpu"}', values: "94x25 99x5"}
      - {series: 'arrayd_device_spill_traffic_bytes_total{device="cuda:0"}', values: "0+7e9x30"}
      - {series: 'arrayd_device_spill_traffic_bytes_total{device="cuda:1"}', values: "0+5e9x30"}
      - {series: 'arrayd_tenant_memory_limit_bytes{tenant="a", device="cuda:0"}', values: "100x30"}
      - {series: 'arrayd_tenant_memory_used_bytes{tenant="a", device="cuda:0"}', values: "50x30"}
      - {series: 'arrayd_tenant_memory_spilled_bytes{tenant="a", device="cuda:0"}', values: "45x30"}
      - {series: 'arrayd_tenant_memory_used_bytes{tenant="free", device="cuda:0"}', values: "99x30"}
      - {series: 'arrayd_tenant_memory_spilled_bytes{tenant="free", device="cuda:0"}', values: "0x30"}
      - {series: 'arrayd_tenant_queued_operations_limit{tenant="a"}', values: "100x30"}
      - {series: 'arrayd_tenant_queued_operations{tenant="a"}', values: "95x30"}
      - {series: 'arrayd_tenant_queued_operations_limit{tenant="b"}', values: "100x30"}
      - {series: 'arrayd_tenant_queued_operations{tenant="b"}', values: "80x30"}
      - {series: 'arrayd_request_duration_seconds_bucket{tenant="a", le="10"}', values: "0+5x30"}
      - {series: 'arrayd_request_duration_seconds_bucket{tenant="a", le="60"}', values: "0+10x30"}
      - {series: 'arrayd_request_duration_seconds_bucket{tenant="a", le="+Inf"}', values: "0+10x30"}
      - {series: 'arrayd_request_duration_seconds_bucket{tenant="b", le="10"}', values: "0+19x30"}
      - {series: 'arrayd_request_duration_seconds_bucket{tenant="b", le="60"}', values: "0+20x30"}
      - {series: 'arrayd_request_duration_seconds_bucket{tenant="b", le="+Inf"}', values: "0+20x30"}
      - {series: 'arrayd_authentication_failures_total{instance="many"}', values: "0+10x30"}
      - {series: 'arrayd_authentication_failures_total{instance="few"}', values: "0+1x30"}
    interval: 1m
    alert_rule_test:
      - alertname: ArraydDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: arrayd, instance: gone}
            exp_annotations:
              summary: "arrayd on gone does not answer. See its log."
      - alertname: ArraydRestarting
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, instance: loop}
            exp_annotations:
              summary: "arrayd on loop keeps restarting. Run arrayctl doctor."
      - alertname: ArraydDaemonErrors
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, tenant: a, kind: storage}
            exp_annotations:
              summary: "a meets storage errors. See the daemon's log."
      - alertname: ArraydGpuFailed
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, instance: broken}
            exp_annotations:
              summary: "arrayd on broken could not open a GPU. Run arrayctl doctor."
      - alertname: ArraydDamagedArrays
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, instance: damaged}
            exp_annotations:
              summary: "arrayd on damaged has lost persisted arrays. Run arrayctl doctor."
          - exp_labels: {severity: critical, instance: unreadable}
            exp_annotations:
              summary: "arrayd on unreadable has lost persisted arrays. Run arrayctl doctor."
      - alertname: ArraydCertificateExpiresSoon
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: past, setting: tls-cert}
            exp_annotations:
              summary: "tls-cert on past has under 14 days left. Renew it."
          - exp_labels: {severity: warning, instance: near, setting: tls-client-ca}
            exp_annotations:
              summary: "tls-client-ca on near has under 14 days left. Renew it."
      - alertname: ArraydCertificateExpired
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, instance: past, setting: tls-cert}
            exp_annotations:
              summary: "tls-cert on past has expired. Renew it, and reload."
      - alertname: ArraydDeviceMemoryFull
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, device: "cuda:0"}
            exp_annotations:
              summary: "cuda:0 is nearly full. arrayctl top shows who holds it."
      - alertname: ArraydSpilling
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, device: "cuda:0"}
            exp_annotations:
              summary: "cuda:0 keeps moving arrays to the host. Lower the tenants' quotas."
      - alertname: ArraydTenantNearMemoryQuota
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, tenant: a, device: "cuda:0"}
            exp_annotations:
              summary: "a has used most of its quota on cuda:0."
      - alertname: ArraydQueueFull
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, tenant: a}
            exp_annotations:
              summary: "a sends work faster than it is done."
      - alertname: ArraydSlowAnswers
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, tenant: a}
            exp_annotations:
              summary: "a often waits over 10 s. arrayctl top shows who is busy."
      - alertname: ArraydAuthenticationFailures
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: many}
            exp_annotations:
              summary: "arrayd on many keeps refusing callers. Was a token revoked?"
