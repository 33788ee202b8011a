//! Remedies in the words of `host serve`: a tenant has fields and roles, and no flags.

use crate::base::remedy::Remedy;

pub(super) fn as_fields(remedy: &Remedy) -> Option<String> {
    Some(match remedy {
        Remedy::RaiseTimeout => "raise it with spec.timeout".into(),
        Remedy::RaiseLimit { name, .. } => {
            format!("limits.{name} in the AutomationPolicy can raise it")
        }
        Remedy::ForceConflicts => {
            "to take these fields from that manager, set spec.forceConflicts".into()
        }
        Remedy::GrantRoles => "give the account in spec.serviceAccountName this right".into(),
        Remedy::LogInToRegistry { .. } => {
            "name a Secret with credentials for it in spec.pullSecretName".into()
        }
        Remedy::Consent { .. } | Remedy::ConsentToPowers => {
            "an AutomationPolicy must allow this".into()
        }
        Remedy::TakeOver => "give this Automation another name, or uninstall that release".into(),
        Remedy::Force => "uninstall those first, or set spec.deletionPolicy to Orphan".into(),
        Remedy::Replace => "delete it, and the next run creates it anew".into(),
        Remedy::Adopt => "spec.adopt makes it a member, if the policy allows adoption".into(),
        // The server tries again by itself.
        Remedy::RunAgain | Remedy::RunAgainOrRollBack { .. } => return None,
        // These are for the platform team, or have no field.
        Remedy::LogIn
        | Remedy::TrustRegistry
        | Remedy::CreateNamespace
        | Remedy::ReuseInput
        | Remedy::DeleteKept
        | Remedy::ForceCollateral
        | Remedy::PruneMost
        | Remedy::ConsentToLoss
        | Remedy::AllowLookup { .. }
        | Remedy::Recursive
        | Remedy::FollowLinks
        | Remedy::OverrideAutomation
        | Remedy::FinishUndoing { .. }
        | Remedy::ConsentToDelete => return None,
    })
}
