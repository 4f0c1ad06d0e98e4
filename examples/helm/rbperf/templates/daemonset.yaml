{{- $listen := dig "http" "listen" "" (.Values.config | default dict) | toString -}}
{{- $reachable := or (hasPrefix "0.0.0.0:" $listen) (hasPrefix "[::]:" $listen) -}}
{{- $tokenSecret := include "rbperf.tokenSecret" . -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "rbperf.name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "rbperf.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "rbperf.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "rbperf.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ include "rbperf.ini" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ include "rbperf.name" . }}
      hostPID: true
      priorityClassName: {{ .Values.priorityClassName | quote }}
      tolerations: {{ toJson .Values.tolerations }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      containers:
        - name: rbperf
          image: "{{ required "set image.repository to an image built from examples/docker/Dockerfile" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [agent, --config, /etc/rbperf/agent.ini]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            {{- with .Values.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            {{- if .Values.privileged }}
            privileged: true
            {{- else }}
            capabilities:
              drop: [ALL]
              add: {{ toJson .Values.capabilities }}
            # Container runtimes' default security profiles keep a container from reading other containers' processes.
            appArmorProfile:
              type: Unconfined
            seLinuxOptions:
              type: spc_t
            seccompProfile:
              type: Unconfined
            {{- end }}
          {{- if $reachable }}
          ports:
            - name: http
              containerPort: {{ splitList ":" $listen | last }}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
          # Not /healthz: a restart would not fix a disk, and would lose the periods that wait in memory.
          livenessProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 30
            timeoutSeconds: 5
          {{- end }}
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - {name: config, mountPath: /etc/rbperf, readOnly: true}
            - {name: state, mountPath: /var/lib/rbperf}
            {{- if $tokenSecret }}
            - {name: token, mountPath: /etc/rbperf-token, readOnly: true}
            {{- end }}
            {{- if .Values.secretName }}
            - {name: secrets, mountPath: /etc/rbperf-secrets, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "rbperf.name" . }}
        - name: state
          hostPath:
            path: {{ .Values.hostPath | quote }}
            type: DirectoryOrCreate
        {{- if $tokenSecret }}
        - name: token
          secret:
            secretName: {{ $tokenSecret | quote }}
            items: [{key: token, path: token}]
            defaultMode: 0400
        {{- end }}
        {{- if .Values.secretName }}
        - name: secrets
          secret:
            secretName: {{ .Values.secretName | quote }}
            defaultMode: 0400
        {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
