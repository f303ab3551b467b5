# For the image of the Dockerfile beside this file.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  selector:
    matchLabels: { app: app }
  template:
    metadata:
      labels: { app: app }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9464" }
    spec:
      containers:
        - name: app
          image: app
          ports:
            - { name: metrics, containerPort: 9464 }
          securityContext:
            runAsUser: 1000
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: history, mountPath: /var/lib/loopscope }
      volumes:
        # It outlives a container that is killed and started again.
        - name: history
          emptyDir: { sizeLimit: 100Mi }
