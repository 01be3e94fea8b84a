# Once for a cluster: kubectl apply -f deploy/kubernetes/matrec.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: matrec
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# The pods' account has no role and no token: nothing in a run talks to Kubernetes.
apiVersion: v1
kind: ServiceAccount
metadata: {name: matrec, namespace: matrec}
automountServiceAccountToken: false
---
# Nothing reaches a pod, except as each run's own policy allows.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: deny-ingress, namespace: matrec}
spec:
  podSelector: {}
  policyTypes: [Ingress]
---
# Enough for submit, status, logs and cancel.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: matrec-submitter, namespace: matrec}
rules:
  - apiGroups: [kubernetes.dask.org]
    resources: [daskjobs, daskautoscalers]
    verbs: [create, get, patch, delete]
  - apiGroups: [kubernetes.dask.org]
    resources: [daskclusters]
    verbs: [get, patch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create, patch, delete]
  - apiGroups: [""]
    resources: [pods, pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: matrec-submitters, namespace: matrec}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: matrec-submitter}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: matrec-users}
