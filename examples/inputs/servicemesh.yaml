# Pins the operator to one version. Its InstallPlan is approved, and no later one.
startingCSV: servicemeshoperator3.v3.0.0
installPlanApproval: Manual
istioSpec:
  values:
    meshConfig:
      accessLogFile: /dev/stdout
