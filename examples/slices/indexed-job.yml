# A Kubernetes Job whose four pods each take a quarter of the hosts.
apiVersion: batch/v1
kind: Job
metadata:
  name: converge
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimitPerIndex: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: errand
          # Your own image, with errand and the project in /project.
          image: errand-project
          workingDir: /project
          command:
            - sh
            - -c
            # Kubernetes counts from 0, and --slice from 1.
            - exec errand playbook -i hosts.ini site.yml --slice "$((JOB_COMPLETION_INDEX + 1))/4"
          volumeMounts:
            - {name: ssh, mountPath: /root/.ssh, readOnly: true}
      volumes:
        # It holds id_ed25519 and known_hosts.
        - name: ssh
          secret: {secretName: errand-ssh, defaultMode: 256}
