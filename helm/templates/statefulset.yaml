apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "millrace.metadata" . | nindent 2 }}
spec:
  serviceName: {{ include "millrace.name" . }}-members
  podManagementPolicy: Parallel
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicaCount }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "millrace.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "millrace.labels" . | nindent 8 }}
      annotations:
        checksum/auth: {{ toJson .Values.auth | sha256sum }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      # A Service named millrace would otherwise set MILLRACE_* variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 40 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ . | quote }}
        {{- end }}
      {{- end }}
      containers:
        - name: millrace
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default (printf "%s%s" .Chart.AppVersion (ternary "-cuda" "" (gt (int .Values.gpus) 0))) }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          ports:
            - {name: http, containerPort: 8080}
            - {name: grpc, containerPort: 9080}
            - {name: cluster, containerPort: 5701}
          env:
            - name: MILLRACE_SECURITY_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ include "millrace.secretName" . | quote }}, key: token}
            {{- with .Values.auth.jwtIssuerUri }}
            - {name: SPRING_SECURITY_OAUTH2_RESOURCESERVER_JWT_ISSUERURI, value: {{ . | quote }}}
            {{- end }}
            - {name: MILLRACE_DRAINTIME, value: "{{ .Values.drainSeconds }}s"}
            - {name: LOGGING_STRUCTURED_FORMAT_CONSOLE, value: ecs}
            {{- if .Values.modelDirectory.volume }}
            - {name: MILLRACE_MODELDIRECTORY, value: /models}
            {{- end }}
            {{- if include "millrace.clustered" . }}
            - {name: MILLRACE_CLUSTER_ENABLED, value: "true"}
            - {name: MILLRACE_CLUSTER_NAME, value: {{ include "millrace.name" . | quote }}}
            - {name: MILLRACE_CLUSTER_SERVICEDNS, value: "{{ include "millrace.name" . }}-members.{{ .Release.Namespace }}.svc"}
            - name: MILLRACE_CLUSTER_SECRET
              valueFrom:
                secretKeyRef: {name: {{ include "millrace.clusterSecretName" . | quote }}, key: secret}
            - name: MILLRACE_CLUSTER_ADDRESS
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            {{- end }}
            {{- with .Values.properties }}
            - {name: SPRING_APPLICATION_JSON, value: {{ toJson . | quote }}}
            {{- end }}
          resources:
            {{- $resources := deepCopy .Values.resources }}
            {{- if gt (int .Values.gpus) 0 }}
            {{- $_ := set $resources.limits "nvidia.com/gpu" .Values.gpus }}
            {{- end }}
            {{- toYaml $resources | nindent 12 }}
          startupProbe:
            httpGet: {path: /actuator/health/liveness, port: http}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /actuator/health/liveness, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          # It waits for the models: those in the store, in the directory and on the other pods.
          readinessProbe:
            httpGet: {path: /actuator/health/readiness, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Load balancers learn that a pod is going a moment after it does.
            preStop:
              sleep: {seconds: 5}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.modelDirectory.volume }}
            - {name: models, mountPath: /models, subPath: {{ .Values.modelDirectory.subPath | quote }}, readOnly: true}
            {{- end }}
      volumes:
        {{- with .Values.modelDirectory.volume }}
        - name: models
          {{- toYaml . | nindent 10 }}
        {{- end }}
        - {name: tmp, emptyDir: {}}
        {{- if not .Values.store.persistent }}
        - {name: data, emptyDir: {}}
        {{- end }}
      {{- with pick .Values "nodeSelector" "tolerations" "affinity" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
  {{- if .Values.store.persistent }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.store.storageClass }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.store.size }}
  {{- end }}
