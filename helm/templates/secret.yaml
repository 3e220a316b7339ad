{{- if not .Values.auth.existingSecret }}
{{- $kept := dig "data" "token" "" (lookup "v1" "Secret" .Release.Namespace (include "millrace.name" .)) | b64dec }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "millrace.metadata" . | nindent 2 }}
data:
  token: {{ coalesce .Values.auth.token $kept (randAlphaNum 48) | b64enc | quote }}
{{- end }}
{{- if and (include "millrace.clustered" .) (not .Values.cluster.existingSecret) }}
{{- $name := include "millrace.clusterSecretName" . }}
{{- $kept := dig "data" "secret" "" (lookup "v1" "Secret" .Release.Namespace $name) | b64dec }}
---
# Not the token: callers have that.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels:
    {{- include "millrace.labels" . | nindent 4 }}
data:
  secret: {{ coalesce $kept (randAlphaNum 48) | b64enc | quote }}
{{- end }}
