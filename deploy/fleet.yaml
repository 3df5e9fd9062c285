# Relays for matches that need not last, as an Agones fleet. Put in your image and your game's name.
# docs/relay.md says why a fleet has no world directory.
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: tickwire-relay
spec:
  replicas: 2
  template:
    spec:
      ports:
        - name: game
          portPolicy: Dynamic
          containerPort: 7777
          protocol: UDP
      health:
        initialDelaySeconds: 5
        periodSeconds: 5
        failureThreshold: 3
      template:
        spec:
          # The drain, and time to close after it.
          terminationGracePeriodSeconds: 1810
          containers:
            - name: relay
              image: tickwire:0.1.0
              args:
                - --game=my-game
                - --players=4
                - --rooms=100
                - --memory=1024
                - --drain=1800
                - --http=0.0.0.0:9090
                - --log-json
              resources:
                requests:
                  cpu: "1"
                  memory: 1536Mi
                limits:
                  memory: 1536Mi
