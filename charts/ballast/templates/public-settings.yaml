{{- /*
The leader copies its target and policy to kube-public, where kubectl ballast reads them as any user.
It watches that one ConfigMap, to restore it. The Roles keep "bulletin" in their released names.
*/}}
{{- define "ballast.rules.publicSettings" -}}
- {apiGroups: [""], resources: [configmaps], verbs: [create]}
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, update], resourceNames: [ballast]}
{{- end }}
{{- include "ballast.grant" (dict "root" . "name" "bulletin" "namespace" "kube-public" "rules" (include "ballast.rules.publicSettings" . | fromYamlArray)) }}
{{- $name := printf "%s:bulletin-reader" (include "ballast.globalName" .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name | quote }}
  namespace: kube-public
  labels:
    {{- include "ballast.selector" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [get], resourceNames: [ballast]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name | quote }}
  namespace: kube-public
  labels:
    {{- include "ballast.selector" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name | quote }}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
