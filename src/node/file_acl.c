#include "node/file_acl.h"

#include <endian.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdint.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACL_ATTRIBUTE "system.posix_acl_access"

/* In the order that the kernel demands. */
struct acl {
    struct posix_acl_xattr_header header;
    struct posix_acl_xattr_entry owner, grantee, group, mask, others;
};

static struct posix_acl_xattr_entry entry_of(uint16_t tag, uint16_t rights, uid_t id)
{
    return (struct posix_acl_xattr_entry){ htole16(tag), htole16(rights), htole32(id) };
}

bool file_acl_grant(int file, uid_t user)
{
    const uint16_t rights = ACL_READ | ACL_EXECUTE;
    const uid_t nobody = (uid_t)ACL_UNDEFINED_ID;
    const struct acl acl = {
        .header = { htole32(POSIX_ACL_XATTR_VERSION) },
        .owner = entry_of(ACL_USER_OBJ, rights, nobody),
        .grantee = entry_of(ACL_USER, rights, user),
        .group = entry_of(ACL_GROUP_OBJ, 0, nobody),
        .mask = entry_of(ACL_MASK, rights, nobody),
        .others = entry_of(ACL_OTHER, 0, nobody),
    };
    return user == geteuid() || fsetxattr(file, ACL_ATTRIBUTE, &acl, sizeof(acl), 0) == 0 ||
           fchown(file, user, (gid_t)-1) == 0;
}

uid_t file_acl_grantee(const char *path, const struct stat *status)
{
    struct acl acl;
    /* An ACL on a file that the user owns is not trusted, since the user could have set it. */
    bool has_grant = status->st_uid == geteuid() &&
                     lgetxattr(path, ACL_ATTRIBUTE, &acl, sizeof(acl)) == sizeof(acl) &&
                     le16toh(acl.grantee.e_tag) == ACL_USER &&
                     le16toh(acl.grantee.e_perm) & le16toh(acl.mask.e_perm);
    return has_grant ? le32toh(acl.grantee.e_id) : status->st_uid;
}
