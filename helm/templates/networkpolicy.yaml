{{- if and .Values.networkPolicy.enabled (include "millrace.clustered" .) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "millrace.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "millrace.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: http}, {port: grpc}]
    - ports: [{port: cluster}]
      from:
        - podSelector:
            matchLabels:
              {{- include "millrace.selector" . | nindent 14 }}
{{- end }}
