{{/* Short enough for the suffixes that a StatefulSet adds. */}}
{{- define "millrace.name" -}}
{{- ternary .Release.Name (printf "%s-millrace" .Release.Name) (contains "millrace" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "millrace.selector" -}}
app.kubernetes.io/name: millrace
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end -}}

{{- define "millrace.labels" -}}
{{ include "millrace.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "millrace.metadata" -}}
name: {{ include "millrace.name" . }}
labels:
  {{- include "millrace.labels" . | nindent 2 }}
{{- end -}}

{{- define "millrace.secretName" -}}
{{ .Values.auth.existingSecret | default (include "millrace.name" .) }}
{{- end -}}

{{- define "millrace.clusterSecretName" -}}
{{ .Values.cluster.existingSecret | default (printf "%s-cluster" (include "millrace.name" .)) }}
{{- end -}}

{{- define "millrace.clustered" -}}
{{ if or .Values.autoscaling.enabled (gt (int .Values.replicaCount) 1) }}true{{ end }}
{{- end -}}
