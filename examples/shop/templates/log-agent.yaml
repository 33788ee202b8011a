{{- if .Values.logAgent }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}-logs
spec:
  selector:
    matchLabels: {app: {{ .Release.Name }}-logs}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}-logs}
    spec:
      containers:
        - name: agent
          image: registry.example.com/log-agent:2.0
          volumeMounts:
            - {name: logs, mountPath: /logs, readOnly: true}
      volumes:
        - name: logs
          hostPath: {path: /var/log}
{{- end }}
