// The host provides these modules. Only the SDK imports them.
declare module "kubehost:plugin/*";
