formatVersion: 1
input:
  id: web-1
  metadata: {deletion_timestamp: "2026-01-28T13:27:00Z", finalizers: [other, fulfillment-controller]}
expect:
  writes: []
  output: {metadata: {finalizers: [other]}}
