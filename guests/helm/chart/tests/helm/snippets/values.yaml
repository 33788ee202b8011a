text: hello world
empty: ""
million: 1000000
half: 0.5
zero: 0
"on": true
"off": false
list: [1, two, null, [3], {a: b}]
names: [b, a, c, a]
noItems: []
noKeys: {}
map: {a: 1, b: {c: [x], d: ""}, e: false}
template: "{{ .Release.Name }}-{{ .Values.absent }}"
