{{- if .Values.autoscaling.enabled }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "millrace.metadata" . | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: {{ include "millrace.name" . }}}
  minReplicas: {{ .Values.autoscaling.minReplicas }}
  maxReplicas: {{ .Values.autoscaling.maxReplicas }}
  {{- if not (or .Values.autoscaling.targetCpuPercent .Values.autoscaling.targetQueuedRequests) }}
  {{- fail "autoscaling needs targetCpuPercent or targetQueuedRequests" }}
  {{- end }}
  metrics:
    {{- with .Values.autoscaling.targetCpuPercent }}
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ . }}}
    {{- end }}
    {{- with .Values.autoscaling.targetQueuedRequests }}
    - type: Pods
      pods:
        metric: {name: {{ $.Values.autoscaling.queueMetric }}}
        target: {type: AverageValue, averageValue: {{ . | quote }}}
    {{- end }}
{{- end }}
